import sbt._

/** Makes a project of each of these folders that exists. */
object Folders extends AutoPlugin {
  override def extraProjects = Seq("dropped", "untracked").filter(file(_).exists).map(id => Project(id, file(id)))
}
