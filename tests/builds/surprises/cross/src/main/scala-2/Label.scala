package label

object Label { val text = "stable" }
