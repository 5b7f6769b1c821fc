package label

object Label { val text = "experimental" }
