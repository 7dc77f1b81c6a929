const domNode = document.getElementById("api");

SwaggerUIBundle({
  domNode,
  url: domNode.dataset.schema,
  validatorUrl: null, // it would send the schema's address to swagger.io
  requestInterceptor: (request) => ({ ...request, headers: { ...request.headers, "X-CSRFToken": domNode.dataset.csrf } }),
});
