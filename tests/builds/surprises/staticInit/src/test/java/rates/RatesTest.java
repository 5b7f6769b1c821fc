package rates;

import static org.junit.Assert.assertTrue;

import org.junit.Test;

public class RatesTest {
  static class Rates {
    static final double EURO = Double.parseDouble("1,08");
  }

  @Test public void euroIsPositive() { assertTrue(Rates.EURO > 0); }

  @Test public void euroIsSmall() { assertTrue(Rates.EURO < 2); }

  @Test public void needsNoRates() { assertTrue(1 < 2); }
}
