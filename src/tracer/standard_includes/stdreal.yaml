$field-type-aliases:
  float: {class: real, size: 32, alignment: 32}
  byte-packed-float: {class: real, size: 32, alignment: 8}
  bit-packed-float: {class: real, size: 32, alignment: 1}
  double: {class: real, size: 64, alignment: 64}
  byte-packed-double: {class: real, size: 64, alignment: 8}
  bit-packed-double: {class: real, size: 64, alignment: 1}
