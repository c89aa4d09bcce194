--- !<tag:barectf.org,2020/3/config>
trace:
  type:
    $include: [stdint.yaml, stdmisc.yaml]
    native-byte-order: little-endian
    clock-types:
      systick: {frequency: 25000000, $counter-size: 24}
    data-stream-types:
      default:
        $is-default: true
        $default-clock-type-name: systick
        $features:
          packet: {sequence-number-field-type: true}
          event-record: {compact-header: true}
        event-record-types:
          boot:
            id: 0
            payload-field-type:
              class: structure
              members:
                - version: string
          sample:
            id: 1
            payload-field-type:
              class: structure
              members:
                - n: byte-packed-uint32
                - millivolts: byte-packed-int16
