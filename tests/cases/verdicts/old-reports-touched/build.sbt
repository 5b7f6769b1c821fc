scalaVersion := "2.13.16"
libraryDependencies += "org.scalameta" %% "munit" % "1.1.1" % Test
@transient lazy val share = taskKey[Unit]("Changes the mode of the reports")
@transient lazy val lenient = taskKey[Unit]("Runs the tests, and succeeds even if one fails")
share := {
  println("opening target to the group")
  scala.sys.process.Process(Seq("chmod", "-R", "g+rX", "target"), baseDirectory.value).!
}
lenient := (Test / testOnly).toTask("").result.value
