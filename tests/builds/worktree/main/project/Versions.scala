object Versions { val scala = "2.13.16" }
