// Three ordinary generators and three formatters that are switched off, and a plugin that writes headers.
ThisBuild / scalaVersion := "2.13.16"
lazy val generated = project
  .enablePlugins(BuildInfoPlugin, SbtTwirl)
  .settings(Compile / PB.targets := Seq(scalapb.gen() -> (Compile / sourceManaged).value / "scalapb"))
lazy val headed = project.enablePlugins(AutomateHeaderPlugin).settings(headerLicense := Some(HeaderLicense.MIT("2026", "Nobody")))
