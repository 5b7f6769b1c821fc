@Deprecated class Deleted {}
