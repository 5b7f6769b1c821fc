// Each compile adds its project's name to target/trace, and then waits while the file target/gate exists.
// While target/endless exists, it also ignores a cancel.
ThisBuild / scalaVersion := "2.12.20"
lazy val scalafmtOnCompile = settingKey[Boolean]("As sbt-scalafmt has it")
lazy val hold = taskKey[Unit]("Waits while the file target/held exists")
hold := { while (file("target/held").exists) Thread.sleep(20) }

val traced = Seq(
  Compile / scalacOptions += {
    IO.append(file("target/trace"), name.value + "\n")
    while (file("target/gate").exists) Thread.sleep(20)
    while (file("target/endless").exists) try Thread.sleep(20) catch { case _: InterruptedException => }
    "-deprecation"
  }
)
lazy val core = project.settings(traced)
lazy val api = project.dependsOn(core).settings(traced)
lazy val unused = project.dependsOn(core).settings(traced)

// Each of these could rewrite a source.
val trim = Def.task(IO.listFiles((Compile / scalaSource).value).foreach(source => IO.write(source, IO.read(source).trim)))
lazy val formatted = project.settings(scalafmtOnCompile := true)
lazy val hooked = project.settings(Compile / compile := (Compile / compile).dependsOn(trim).value)
lazy val hidden = project.settings(Compile / compileIncSetup := (Compile / compileIncSetup).dependsOn(trim).value)
lazy val downstream = project.dependsOn(hooked)
lazy val fixing = project.settings(scalaVersion := "2.13.16", Compile / compile / scalacOptions += "-quickfix:any")
lazy val generating = project.settings(Compile / sourceGenerators += trim.map(_ => Seq.empty[File]).taskValue)
