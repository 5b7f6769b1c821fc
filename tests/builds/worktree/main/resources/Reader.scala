class Reader
