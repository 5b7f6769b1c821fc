package hangs

import java.util.concurrent.CountDownLatch
import org.scalatest.funsuite.AnyFunSuite

class LatchSuite extends AnyFunSuite {
  test("waits")(new CountDownLatch(1).await())
}

class DeadlockSuite extends AnyFunSuite {
  val both = new CountDownLatch(2)
  def transfer(from: Object, to: Object): Unit = from.synchronized {
    both.countDown(); both.await()
    to.synchronized(println("moved"))
  }
  test("transfers") {
    val (a, b) = (new Object, new Object)
    new Thread(() => transfer(a, b)).start()
    transfer(b, a)
  }
}

class NoisySuite extends AnyFunSuite {
  test("prints for ever")(while (true) { println("working"); Thread.sleep(200) })
}

class FullHeapSuite extends AnyFunSuite {
  // In the words of sbt's GCMonitor.
  val warning = "[warn] In the last 7 seconds, 5.189 (77.8%) were spent in GC. [Heap: 0.00GB free of 1.00GB, max 1.00GB]"
  test("thrashes")(while (true) { println(warning); Thread.sleep(500) })
}

class PromiseSuite extends org.scalatest.funsuite.AsyncFunSuite {
  test("is never kept")(scala.concurrent.Promise[org.scalatest.Assertion]().future)
}

// One at a time, these take longer than any test waits.
abstract class Step extends AnyFunSuite { test("takes a moment")(Step.synchronized(Thread.sleep(500))) }
object Step
class Step0 extends Step; class Step1 extends Step; class Step2 extends Step; class Step3 extends Step; class Step4 extends Step
class Step5 extends Step; class Step6 extends Step; class Step7 extends Step; class Step8 extends Step; class Step9 extends Step
class Step10 extends Step; class Step11 extends Step; class Step12 extends Step; class Step13 extends Step; class Step14 extends Step
class Step15 extends Step; class Step16 extends Step; class Step17 extends Step; class Step18 extends Step; class Step19 extends Step
class Step20 extends Step; class Step21 extends Step; class Step22 extends Step; class Step23 extends Step; class Step24 extends Step
