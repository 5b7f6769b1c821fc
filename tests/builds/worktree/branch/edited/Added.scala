class Added
