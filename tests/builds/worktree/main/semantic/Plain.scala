class Plain
