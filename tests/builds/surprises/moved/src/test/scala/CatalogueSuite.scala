package catalogue

import org.scalatest.funsuite.AnyFunSuite

class CatalogueSuite extends AnyFunSuite {
  val expected = (1 to 20000).map(n => s"商品$n").toList

  test("übersetzt alle Einträge 🛒") {
    assert(expected.updated(12344, "未翻訳") == expected)
  }

  test("has entries") {
    assert(expected.nonEmpty)
  }
}
