$field-type-aliases:
  byte: uint8
  word: uint16
  dword: uint32
  qword: uint64
  uint8: {class: uint, size: 8, alignment: 8}
  byte-packed-uint8: {class: uint, size: 8, alignment: 8}
  bit-packed-uint8: {class: uint, size: 8, alignment: 1}
  sint8: {class: sint, size: 8, alignment: 8}
  byte-packed-sint8: {class: sint, size: 8, alignment: 8}
  bit-packed-sint8: {class: sint, size: 8, alignment: 1}
  int8: {class: sint, size: 8, alignment: 8}
  byte-packed-int8: {class: sint, size: 8, alignment: 8}
  bit-packed-int8: {class: sint, size: 8, alignment: 1}
  uint16: {class: uint, size: 16, alignment: 16}
  byte-packed-uint16: {class: uint, size: 16, alignment: 8}
  bit-packed-uint16: {class: uint, size: 16, alignment: 1}
  sint16: {class: sint, size: 16, alignment: 16}
  byte-packed-sint16: {class: sint, size: 16, alignment: 8}
  bit-packed-sint16: {class: sint, size: 16, alignment: 1}
  int16: {class: sint, size: 16, alignment: 16}
  byte-packed-int16: {class: sint, size: 16, alignment: 8}
  bit-packed-int16: {class: sint, size: 16, alignment: 1}
  uint32: {class: uint, size: 32, alignment: 32}
  byte-packed-uint32: {class: uint, size: 32, alignment: 8}
  bit-packed-uint32: {class: uint, size: 32, alignment: 1}
  sint32: {class: sint, size: 32, alignment: 32}
  byte-packed-sint32: {class: sint, size: 32, alignment: 8}
  bit-packed-sint32: {class: sint, size: 32, alignment: 1}
  int32: {class: sint, size: 32, alignment: 32}
  byte-packed-int32: {class: sint, size: 32, alignment: 8}
  bit-packed-int32: {class: sint, size: 32, alignment: 1}
  uint64: {class: uint, size: 64, alignment: 64}
  byte-packed-uint64: {class: uint, size: 64, alignment: 8}
  bit-packed-uint64: {class: uint, size: 64, alignment: 1}
  sint64: {class: sint, size: 64, alignment: 64}
  byte-packed-sint64: {class: sint, size: 64, alignment: 8}
  bit-packed-sint64: {class: sint, size: 64, alignment: 1}
  int64: {class: sint, size: 64, alignment: 64}
  byte-packed-int64: {class: sint, size: 64, alignment: 8}
  bit-packed-int64: {class: sint, size: 64, alignment: 1}
