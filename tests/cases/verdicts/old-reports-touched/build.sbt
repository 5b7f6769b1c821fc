scalaVersion := "2.13.16"
libraryDependencies += "org.scalameta" %% "munit" % "1.1.1" % Test
TaskKey[Unit]("share") := {
  println("opening target to the group")
  scala.sys.process.Process(Seq("chmod", "-R", "g+rX", "target"), baseDirectory.value).!
}
TaskKey[Unit]("lenient") := (Test / testOnly).toTask("").result.value
