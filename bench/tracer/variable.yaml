# Default headers, strings and arrays.
--- !<tag:barectf.org,2020/3/config>
trace:
  type:
    $include: [base.yaml]
    data-stream-types:
      default:
        event-record-types:
          message:
            payload-field-type: {class: struct, members: [level: uint8, text: string, code: uint32]}
          frame:
            payload-field-type:
              class: struct
              members:
                - port: uint16
                - data: {field-type: {class: dynamic-array, element-field-type: uint8}}
          pose:
            payload-field-type:
              class: struct
              members:
                - axes: {field-type: {class: static-array, length: 6, element-field-type: float}}
