// Everything here fails on purpose. See README.md and cases.json.
ThisBuild / scalaVersion := "2.13.16"

def testWith(module: ModuleID) = libraryDependencies += module % Test
val withScalaTest = testWith("org.scalatest" %% "scalatest" % "3.2.19")
val withMUnit = testWith("org.scalameta" %% "munit" % "1.1.1")
val reportsOff = Test / testListeners ~= (_.filterNot(_.isInstanceOf[JUnitXmlTestsListener]))

lazy val root = project.in(file(".")) // aggregates nothing

lazy val testNg = project.settings(withScalaTest, testWith("org.scalatestplus" %% "testng-7-10" % "3.2.19.0"))
lazy val homemade = project.settings(
  testWith("org.scala-sbt" % "test-interface" % "1.0"),
  testFrameworks := Seq(new TestFramework("homemade.Checks")),
  reportsOff
)
lazy val unreported = project.settings(
  testWith("io.monix" %% "minitest" % "2.8.2"),
  testFrameworks += new TestFramework("minitest.runner.Framework"),
  reportsOff
)
lazy val moved = project.settings(
  withScalaTest,
  // sbt 2 cannot cache what is outside target/out.
  target := (ThisBuild / baseDirectory).value / (if (sbtVersion.value.startsWith("1.")) "out" else "target/out") / "elsewhere"
)
lazy val cross = project.settings(withMUnit, crossScalaVersions := Seq("2.13.16", "3.8.4"))
lazy val overflow = project.settings(withScalaTest, Test / fork := true)
lazy val strict = project.settings(scalaVersion := "3.8.4", scalacOptions ++= Seq("-Werror", "-Wunused:all"))
lazy val staticInit = project.settings(
  autoScalaLibrary := false,
  crossPaths := false,
  testWith("com.github.sbt" % "junit-interface" % "0.13.3")
)

@transient lazy val bundle = taskKey[Unit]("Runs a script that fails")
lazy val assets = project.settings(bundle := {
  import scala.sys.process._
  Process(Seq("sh", "bundle.sh"), baseDirectory.value).!!
})
