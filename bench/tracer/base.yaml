$include: [stdint.yaml, stdreal.yaml, stdmisc.yaml]
native-byte-order: little-endian
clock-types:
  default: {$c-type: uint32_t}
data-stream-types:
  default:
    $is-default: true
    $default-clock-type-name: default
