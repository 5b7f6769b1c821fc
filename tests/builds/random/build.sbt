// tests/it/random.rs writes the sources and mode.sbt, and has this graph in `UPSTREAM`.
ThisBuild / scalaVersion := "2.12.20"
ThisBuild / libraryDependencies += "org.scalatest" %% "scalatest-funsuite" % "3.2.19" % Test

lazy val core = project
lazy val api = project.dependsOn(core)
lazy val app = project.dependsOn(api)
lazy val util = project
lazy val root = project.in(file(".")).aggregate(core, api, app, util)
