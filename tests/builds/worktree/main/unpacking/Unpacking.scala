class Unpacking { def value = Packed.old }
