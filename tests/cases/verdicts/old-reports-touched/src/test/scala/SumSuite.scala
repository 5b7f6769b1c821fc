class SumSuite extends munit.FunSuite {
  test("adds") { assertEquals(1 + 1, 3) }
}
