"""From a fault to what people see."""
