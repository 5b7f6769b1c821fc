package tree

import org.scalatest.funsuite.AnyFunSuite

object Tree {
  def depth(parents: Map[String, String], node: String): Int =
    parents.get(node).fold(0)(parent => 1 + depth(parents, parent))
}

class TreeSuite extends AnyFunSuite {
  test("measures a cycle") {
    assert(Tree.depth(Map("a" -> "b", "b" -> "a"), "a") == 2)
  }
}
