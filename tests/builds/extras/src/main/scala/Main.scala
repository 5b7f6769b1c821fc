package bank

/** Writes to both streams, sleeps for as many seconds as its first argument says, and exits with its second. */
object Main {
  def main(arguments: Array[String]): Unit = {
    println("forked stdout")
    System.err.println("forked stderr")
    Thread.sleep(arguments(0).toLong * 1000)
    sys.exit(arguments(1).toInt)
  }
}
