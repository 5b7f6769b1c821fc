class Inlines { def limit = Changed.limit }
