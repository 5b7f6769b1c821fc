// Every test fails, under a name that tests/it/causes.rs generates. It also writes the suites that need literals.
ThisBuild / scalaVersion := "2.13.18"

val withNames = Test / unmanagedSourceDirectories += (ThisBuild / baseDirectory).value / "shared"

lazy val scalas = project.settings(
  withNames,
  libraryDependencies ++= Seq(
    "org.scalatest" %% "scalatest" % "3.2.19",
    "org.scalameta" %% "munit" % "1.1.1",
    "com.github.sbt" % "junit-interface" % "0.13.3",
    "com.lihaoyi" %% "utest" % "0.9.0",
    "org.specs2" %% "specs2-core" % "4.21.0",
    "org.scalacheck" %% "scalacheck" % "1.18.1",
    "dev.zio" %% "zio-test-sbt" % "2.1.24",
    "com.disneystreaming" %% "weaver-cats" % "0.8.4"
  ).map(_ % Test),
  testFrameworks ++= Seq(new TestFramework("utest.runner.Framework"), new TestFramework("weaver.framework.CatsEffect"))
)

lazy val jupiter = project.settings(
  withNames,
  libraryDependencies += "com.github.sbt.junit" % "jupiter-interface" % JupiterKeys.jupiterVersion.value % Test
)
