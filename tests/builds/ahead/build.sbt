// Each compile adds its project's name to target/trace, and then waits while the file target/gate exists.
// While target/endless exists, it also ignores a cancel. target/NAME.options has further options for one project.
// `@transient` and `Def.task` keep sbt 2 from caching a task.
ThisBuild / scalaVersion := "2.12.20"
lazy val scalafmtOnCompile = settingKey[Boolean]("As sbt-scalafmt has it")
@transient lazy val hold = taskKey[Unit]("Waits while the file target/held exists")
hold := { while (file("target/held").exists) Thread.sleep(20) }

val trace = Def.task[Seq[String]] {
  val id = name.value
  IO.append(file("target/trace"), id + "\n")
  while (file("target/gate").exists) Thread.sleep(20)
  while (file("target/endless").exists) try Thread.sleep(20) catch { case _: InterruptedException => }
  "-deprecation" +: Seq(file(s"target/$id.options")).filter(_.exists).map(options => IO.read(options))
}
val traced = Seq(Compile / scalacOptions ++= trace.value)
lazy val core = project.settings(traced)
lazy val api = project.dependsOn(core).settings(traced)
lazy val unused = project.dependsOn(core).settings(traced)

// Each of these could rewrite a source.
val trim = Def.task(IO.listFiles((Compile / scalaSource).value).foreach(source => IO.write(source, IO.read(source).trim)))
lazy val formatted = project.settings(scalafmtOnCompile := true)
@transient lazy val mainCompile = Compile / compile
lazy val hooked = project.settings(mainCompile := (Compile / compile).dependsOn(trim).value)
lazy val hidden = project.settings(Compile / compileIncSetup := (Compile / compileIncSetup).dependsOn(trim).value)
lazy val downstream = project.dependsOn(hooked)
lazy val fixing = project.settings(scalaVersion := "2.13.16", Compile / compile / scalacOptions += "-quickfix:any")
lazy val generating = project.settings(Compile / sourceGenerators += trim.map(_ => Seq.empty[File]).taskValue)
