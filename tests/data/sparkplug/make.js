// Writes payloads.json: Sparkplug B bytes, in hex, from an encoder that shares nothing with ours.
// The values are invented. The tests only read that file, so they need no node.
//
//   npm install --prefix "$DIR" sparkplug-payload@1.0.3
//   NODE_PATH="$DIR/node_modules" node make.js > payloads.json
const zlib = require("zlib");
const { encodePayload } = require("sparkplug-payload").get("spBv1.0");
const { Payload } = require("sparkplug-payload/lib/sparkplugPayloadProto").org.eclipse.tahu.protobuf;

const timestamp = 1800000000000;
// Its usual function always sends a type. Its generated class can leave that out, as nodes should.
const typed = (seq, ...metrics) => encodePayload({ timestamp, seq, metrics });
const bare = (seq, ...metrics) => Payload.encode({ timestamp, seq, metrics }).finish();
const metric = (name, alias, type, value, more) => ({ name, alias, type, value, ...more });
const bdSeq = (value) => metric("bdSeq", undefined, "Int64", value);
const quality = (value) => ({ properties: { Quality: { type: "Int32", value } } });
const motor = (isDefinition, ...metrics) => ({ isDefinition, metrics });
const packed = (name, datatype, bytes) => ({ name, datatype, bytesValue: Buffer.from(bytes) });

const nodeBirth = (session, alias) =>
  typed(
    0,
    bdSeq(session),
    metric("Node Control/Rebirth", undefined, "Boolean", false),
    metric("Properties/Hardware Make", undefined, "String", "Example"),
    metric("Motor", undefined, "Template", motor(true, metric("Speed", undefined, "Int16", 0))),
    metric("Supply Voltage", alias, "Float", 24.1),
  );
const pumpBirth = (flow, temperature, mode) =>
  typed(
    1,
    metric("Flow", flow, "Float", 12.5, quality(192)),
    metric("Inlet/Temperature", temperature, "Int8", -5),
    metric("Mode", mode, "String", "auto"),
  );
const compressed = (compress) =>
  encodePayload({ uuid: "SPBV1.0_COMPRESSED", body: compress(bare(2, { alias: 0, floatValue: 3 })) });

const payloads = {
  node_birth: nodeBirth(7, 9),
  pump_birth: pumpBirth(0, 1, 2),
  flow_80: bare(2, { alias: 0, floatValue: 80 }),
  node_death: typed(undefined, bdSeq(7)),
  // The same node again. Flow and the temperature have swapped their aliases.
  node_birth_2: nodeBirth(8, 2),
  pump_birth_2: pumpBirth(1, 0, 9),
  flow_80_2: bare(2, { alias: 1, floatValue: 80 }),
  node_death_2: typed(undefined, bdSeq(8)),

  pump_death: typed(2),
  voltage_23: bare(2, { alias: 9, floatValue: 23 }),
  flow_by_name: typed(2, metric("Flow", undefined, "Float", 7)),
  cold_8_bits: bare(2, { alias: 1, intValue: 249 }),
  cold_32_bits: bare(2, { alias: 1, intValue: 4294967289 }),
  cold_by_name: bare(2, { name: "Inlet/Temperature", intValue: 249 }),
  unknown_alias: bare(2, { alias: 77, floatValue: 1 }, { alias: 0, floatValue: 3 }),
  flow_null: typed(2, metric(undefined, 0, "Float", null)),
  flow_historical: typed(2, metric(undefined, 0, "Float", 1, { isHistorical: true })),
  flow_bad: typed(2, metric(undefined, 0, "Float", 1, quality(0))),
  flow_stale: typed(2, metric(undefined, 0, "Float", 1, quality(500))),
  flow_good: typed(2, metric(undefined, 0, "Float", 1, quality(192))),
  flow_nan: bare(2, { alias: 0, floatValue: NaN }),
  flow_newest_first: bare(
    2,
    { alias: 0, floatValue: 3, timestamp },
    { alias: 0, floatValue: 99, timestamp: timestamp - 500 },
  ),
  flow_deflated: compressed(zlib.deflateSync),
  flow_gzipped: compressed(zlib.gzipSync),
  alias_twice_birth: typed(1, metric("Flow", 0, "Float", 1), metric("Mode", 0, "String", "auto")),
  template_birth: typed(
    1,
    metric("Fan", 4, "Template", motor(false, metric("Speed", undefined, "Int16", -300))),
  ),
  template_data: bare(2, { alias: 4, templateValue: { metrics: [{ name: "Speed", intValue: 65535 }] } }),
  types: typed(
    0,
    ...Object.entries({
      Int8: -128, Int16: -300, Int32: -70000, Int64: -5000000000,
      UInt8: 251, UInt16: 65535, UInt32: 4294967291, UInt64: 5000000000,
      Float: 23.7, Double: -0.125, Boolean: true, String: "4.5", Text: "off",
      Bytes: Buffer.from("12"),
    }).map(([type, value]) => metric(type, undefined, type, value)),
  ),
  arrays: bare(0, packed("Levels", 23, [0xd0, 0x8a, 0x30, 0x75]), packed("Valves", 32, [3, 0, 0, 0, 0xa0])),
  rebirth_request: typed(undefined, metric("Node Control/Rebirth", undefined, "Boolean", true)),
};
const inHex = Object.entries(payloads).map(([name, bytes]) => [name, Buffer.from(bytes).toString("hex")]);
console.log(JSON.stringify(Object.fromEntries(inHex), null, 2));
