$field-type-aliases: {string: {class: string}, str: string}
