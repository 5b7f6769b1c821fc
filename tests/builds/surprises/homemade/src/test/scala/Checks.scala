package homemade

import sbt.testing._

trait CheckList {

  /** A name, the value wanted and the value seen. */
  def checks: Seq[(String, Int, Int)]
}

/** A test framework whose output nobody else has seen. */
class Checks extends Framework {
  def name() = "Checks"

  def fingerprints() = Array(new SubclassFingerprint {
    def isModule() = false
    def superclassName() = classOf[CheckList].getName
    def requireNoArgConstructor() = true
  })

  def runner(arguments: Array[String], remote: Array[String], loader: ClassLoader) = new Runner {
    def args() = arguments
    def remoteArgs() = remote
    def done() = "That is all."
    def tasks(definitions: Array[TaskDef]) = definitions.map(new RunList(_, loader))
  }
}

class RunList(val taskDef: TaskDef, loader: ClassLoader) extends Task {
  def tags() = Array.empty

  def execute(handler: EventHandler, loggers: Array[Logger]) = {
    val list = loader.loadClass(taskDef.fullyQualifiedName).getConstructor().newInstance().asInstanceOf[CheckList]
    for ((name, wanted, seen) <- list.checks) {
      val lines = if (seen == wanted) Seq(s"ok | $name") else Seq(s"FAIL | $name", s"    wanted $wanted, saw $seen")
      for (logger <- loggers; line <- lines) logger.info(line)
      handler.handle(new Event {
        def fullyQualifiedName() = taskDef.fullyQualifiedName
        def fingerprint() = taskDef.fingerprint
        def selector() = new TestSelector(name)
        def status() = if (seen == wanted) Status.Success else Status.Failure
        def throwable() = new OptionalThrowable
        def duration() = 0L
      })
    }
    Array.empty
  }
}
