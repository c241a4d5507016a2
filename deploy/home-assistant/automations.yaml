# For a model named "office" with the classes "empty" and "occupied". Add these to Home Assistant's
# automations.yaml, and put your own light and wall button in place of the two examples.

- id: edge_runtime_office_light_off
  alias: Turn the office light off once the room is empty
  triggers:
    # With `from`, a gateway that comes back from "unavailable" switches nothing.
    - trigger: state
      entity_id: sensor.office_prediction
      from: occupied
      to: empty
      for: "00:02:00"
  conditions:
    - condition: numeric_state
      entity_id: sensor.office_confidence
      above: 70
  actions:
    - action: light.turn_off
      target:
        entity_id: light.office

- id: edge_runtime_office_teach
  alias: Teach the model that the office is occupied when its wall button is pressed
  triggers:
    - trigger: state
      entity_id: binary_sensor.office_wall_button
      from: "off"
      to: "on"
  actions:
    - action: button.press
      target:
        entity_id: button.office_label_as_occupied

- id: edge_runtime_office_sensor_problem
  alias: Say when an office sensor has been failing for an hour
  triggers:
    - trigger: state
      entity_id: binary_sensor.office_sensor_problem
      to: "on"
      for: "01:00:00"
  actions:
    - action: persistent_notification.create
      data:
        title: Office sensors need a look
        message: "{{ state_attr('binary_sensor.office_sensor_problem', 'sensors') | join(', ') }}"
