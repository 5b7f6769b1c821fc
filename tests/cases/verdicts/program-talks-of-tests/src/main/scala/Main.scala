object Main {
  def main(arguments: Array[String]): Unit =
    println(if (arguments.isEmpty) "No tests to run on Sundays" else "Failed: Total 12, Failed 2, Errors 0, Passed 10")
}
