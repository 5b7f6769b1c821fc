object Warns { def first(of: Option[Int]) = of match { case Some(number) => number } }
