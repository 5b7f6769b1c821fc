class Here { def path = sourcecode.File() }
