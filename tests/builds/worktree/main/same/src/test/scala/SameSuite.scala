class SameSuite extends munit.FunSuite {
  test("passes") { assertEquals(Warns.first(Some(1)), 1) }
  test("fails") { assertEquals(Warns.first(Some(1)), 2) }
}
