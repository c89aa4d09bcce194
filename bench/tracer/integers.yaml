# Default headers, and integers with their natural alignment.
--- !<tag:barectf.org,2020/3/config>
trace:
  type:
    $include: [base.yaml]
    data-stream-types:
      default:
        event-record-types:
          interrupt:
            payload-field-type: {class: struct, members: [line: uint8, cycles: uint32]}
          task_switch:
            payload-field-type:
              class: struct
              members: [previous: uint32, next: uint32, priority: uint8, state: uint16]
          allocate:
            payload-field-type:
              class: struct
              members: [address: uint64, size: uint32, pool: uint16, flags: uint8]
