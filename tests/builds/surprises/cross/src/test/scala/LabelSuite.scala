package label

class LabelSuite extends munit.FunSuite {
  test("is not empty") {
    assert(Label.text.nonEmpty)
  }

  test("is the same on every version") {
    assertEquals(Label.text, "stable")
  }
}
