"""Stand-ins, alarms and lying sensors, beside their peers. docs/sensor-model.md has the method."""
