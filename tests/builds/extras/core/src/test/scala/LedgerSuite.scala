package ledger

class LedgerSuite extends org.scalatest.funsuite.AnyFunSuite {
  test("balances") { assert(List(1, -1).sum == 0) }
}
