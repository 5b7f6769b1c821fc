package names

import zio.test.{ZIOSpecDefault, assertTrue}

/** Each suite has one test that passes, and one with this name that fails. */
object Awkward {
  val name = """-x "quoted"; a\b {c (d|e)+ [f], 100% größer 日本"""
}

class InScalaTest extends org.scalatest.funsuite.AnyFunSuite {
  test("passes")(succeed)
  test(Awkward.name)(fail("from ScalaTest"))
}

class InMUnit extends munit.FunSuite {
  test("passes")(())
  test(Awkward.name)(fail("from MUnit"))
}

class InSpecs2 extends org.specs2.mutable.Specification {
  "passes" >> ok
  Awkward.name >> ko("from specs2")
}

object InScalaCheck extends org.scalacheck.Properties("Check") {
  property("passes") = true
  property(Awkward.name) = org.scalacheck.Prop.falsified :| "from ScalaCheck"
}

object InZioTest extends ZIOSpecDefault {
  def spec = suite("outer")(test("passes")(assertTrue(true)), test(Awkward.name)(assertTrue("from ZIO Test".isEmpty)))
}

object InUTest extends utest.TestSuite {
  import utest._

  val tests = Tests {
    test("passes") { () }
    test("outer") {
      test("one; {two, größer") { sys.error("from uTest") }
    }
  }
}
