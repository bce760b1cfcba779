"""Any framework that speaks OpenTelemetry."""
