packages: {banned: [moment]}
rules: [{command: terraform apply}]
