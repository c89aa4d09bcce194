# Small headers, a common context, and bit fields.
--- !<tag:barectf.org,2020/3/config>
trace:
  type:
    $include: [base.yaml]
    $field-type-aliases:
      uint3: {class: uint, size: 3}
      uint5: {class: uint, size: 5}
      uint12: {class: uint, size: 12}
    $features: {data-stream-type-id-field-type: false}
    data-stream-types:
      default:
        $features:
          packet:
            total-size-field-type: uint16
            content-size-field-type: uint16
            discarded-event-records-counter-snapshot-field-type: uint16
          event-record: {type-id-field-type: uint8, timestamp-field-type: byte-packed-uint32}
        event-record-common-context-field-type: {class: struct, members: [core: uint8]}
        event-record-types:
          conversion:
            payload-field-type: {class: struct, members: [x: uint12, y: uint12, channel: uint3, gain: uint5]}
          pin:
            payload-field-type: {class: struct, members: [port: uint3, number: uint5]}
          bus:
            payload-field-type:
              class: struct
              members: [address: byte-packed-uint16, value: byte-packed-uint32, status: uint8]
