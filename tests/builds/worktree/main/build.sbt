// Each project has one kind of difference from its copy in a worktree. The files of that are in ../branch.
ThisBuild / scalaVersion := Versions.scala
ThisBuild / Test / sourcesInBase := false

val scala3 = scalaVersion := "3.3.6"
val recordsPaths = libraryDependencies += "com.lihaoyi" %% "sourcecode" % "0.4.2"

lazy val same = project.settings(libraryDependencies += "org.scalameta" %% "munit" % "1.1.1" % Test)
lazy val edited = project
lazy val misses = project
lazy val emptied = project
lazy val resources = project
lazy val options = project
lazy val library = project
lazy val upgraded = project
lazy val located = project.settings(recordsPaths)
lazy val three = project.settings(scala3, recordsPaths)
lazy val semantic = project.settings(scala3, semanticdbEnabled := true)
lazy val processor = project.settings(javacOptions += "-proc:none")
lazy val processed = project.dependsOn(processor).settings(javacOptions ++= Seq("-processor", "Twins"))
lazy val packed = project.settings(exportJars := true)
lazy val unpacking = project.dependsOn(packed)
lazy val upstream = project.settings(usePipelining := true, exportPipelining := true)
lazy val downstream = project.dependsOn(upstream).settings(usePipelining := true)

lazy val generated = project.settings(Compile / sourceGenerators += Def.task {
  IO.readLines(baseDirectory.value / "classes.txt").map { name =>
    val source = (Compile / sourceManaged).value / s"$name.scala"
    IO.write(source, s"class $name")
    source
  }
})
