class Uses { def line = sourcecode.Line() }
