scalaVersion := "2.13.16"
run / fork := true
TaskKey[Unit]("report") := (Compile / run).toTask(" summary").value
