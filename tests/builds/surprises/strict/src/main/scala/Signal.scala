package traffic

import java.time.Duration

enum Signal:
  case Red, Amber, Green

def mayGo(signal: Signal): Boolean = signal match
  case Signal.Red   => false
  case Signal.Green => true
