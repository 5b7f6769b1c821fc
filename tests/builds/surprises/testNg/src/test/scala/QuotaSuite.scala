package quota

import org.scalatestplus.testng.TestNGSuite
import org.testng.Assert.assertEquals
import org.testng.annotations.Test

class QuotaSuite extends TestNGSuite {
  def remaining(used: Int): Int = if (used == 0) 100 else 99 - used

  @Test def startsFull(): Unit = assertEquals(remaining(0), 100)

  @Test def countsWhatWasUsed(): Unit = assertEquals(remaining(40), 60)
}
