"""The MQTT links, the loop and the learner's supervisor."""
