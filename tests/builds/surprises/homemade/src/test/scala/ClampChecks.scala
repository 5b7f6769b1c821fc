package homemade

class ClampChecks extends CheckList {
  def clamp(n: Int): Int = if (n > 50) 49 else n

  def checks = ("stops at the limit", 50, clamp(51)) +: (1 to 20).map(n => (s"keeps $n", n, clamp(n)))
}
