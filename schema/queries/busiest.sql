-- : the sandboxes that sent most
SELECT sandbox, id, image, received, stored, alerts FROM sandboxes ORDER BY received DESC LIMIT 20;
