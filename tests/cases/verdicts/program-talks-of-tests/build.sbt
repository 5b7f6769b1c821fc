scalaVersion := "2.13.16"
run / fork := true
@transient lazy val report = taskKey[Unit]("Runs the program")
report := (Compile / run).toTask(" summary").value
