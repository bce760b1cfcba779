"""Events over HTTP: our JSON, CloudEvents and OTLP."""
