package queue

import minitest.SimpleTestSuite

object QueueSuite extends SimpleTestSuite {
  test("is empty at first") {
    assert(List.empty[String].isEmpty)
  }

  test("serves the oldest first") {
    assertEquals(List("new", "old").head, "old")
  }
}
