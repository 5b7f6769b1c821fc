// A server on loopback, and one REPL for each Scala family.
ThisBuild / scalaVersion := "2.12.20"

val repl = Seq(
  Compile / unmanagedSourceDirectories += (ThisBuild / baseDirectory).value / "shared",
  scalacOptions ++= Seq("-deprecation", "-Xfatal-warnings"),
  console / initialCommands := "import shop._\nval one = List(1)"
)
lazy val lib = project.settings(repl)
lazy val two = project.settings(repl, scalaVersion := "2.13.16")
lazy val three = project.settings(repl, scalaVersion := "3.3.6")

lazy val app = project
  .dependsOn(lib)
  .settings(libraryDependencies += "org.scalatest" %% "scalatest" % "3.2.19" % Test)
lazy val forked = project
  .dependsOn(app)
  .settings(
    run / fork := true,
    run / javaOptions ++= Seq("-Dflavour=a, b", "-Xmx200m"),
    run / envVars := Map("REGION" -> "north, east"),
    Compile / mainClass := Some("shop.Server")
  )
lazy val newest = project.settings(
  repl,
  scalaVersion := "3.8.4",
  scalacOptions := Seq("-deprecation", "-Werror"),
  // From Scala 3.8 on the REPL is a library of its own, which sbt fetches only from 1.12 on.
  libraryDependencies ++= Seq("org.scala-lang" %% "scala3-repl" % scalaVersion.value % "scala-tool")
    .filter(_ => VersionNumber(sbtVersion.value).matchesSemVer(SemanticSelector("<1.12")))
)
// As Play does, it serves inside sbt until Enter.
lazy val custom = project.settings(Compile / run := {
  println("Listening on 9000")
  scala.io.StdIn.readLine()
  println("Stopped politely")
})
lazy val root = project.in(file(".")).aggregate(lib, app).dependsOn(app)
