using System.Net.Http.Headers;
using System.Text.Json;
using System.Xml;
using System.Xml.Linq;

var builder = WebApplication.CreateBuilder(args);
builder.Logging.SetMinimumLevel(LogLevel.Warning);
var app = builder.Build();

// The sidecar asks for this list at start. resources/sleep.yaml declares the
// other subscription.
app.MapGet("/dapr/subscribe", () => new[]
{
    new { pubSubName = "pubsub", topic = "quickstarts/wakeup", route = "/wakeup" },
});

app.MapPost("/wakeup", (CloudEvent message) => Greet("Good morning", message));
app.MapPost("/sleep", (CloudEvent message) => Greet("Good night", message));

app.Run($"http://127.0.0.1:{builder.Configuration["APP_PORT"] ?? "5080"}");

static Answer Greet(string greeting, CloudEvent message)
{
    if (message.Name() is not { } name)
    {
        // Another attempt would find no name either.
        Console.WriteLine($"Dropped a message on {message.Topic}: it has no name");
        return new Answer("DROP");
    }
    Console.WriteLine($"{greeting}, {name} ({message.DataContentType} on {message.Topic})");
    return new Answer("SUCCESS");
}

/// <summary>Tells the sidecar what to do with a message: SUCCESS, RETRY or DROP.</summary>
record Answer(string Status);

/// <summary>The envelope in which a message arrives.</summary>
record CloudEvent(string Topic, string DataContentType, JsonElement Data)
{
    /// <summary>Finds the name in the data, where JSON is a value and XML a string.</summary>
    public string? Name()
    {
        _ = MediaTypeHeaderValue.TryParse(DataContentType, out var type);
        return (type?.MediaType, Data.ValueKind) switch
        {
            ("application/json", JsonValueKind.Object) => Data.TryGetProperty("name", out var name) ? name.ToString() : null,
            ("application/xml", JsonValueKind.String) => NameInXml(Data.ToString()),
            _ => null,
        };
    }

    static string? NameInXml(string xml)
    {
        try
        {
            // Unlike XElement.Parse, this reader refuses a DTD.
            using var reader = XmlReader.Create(new StringReader(xml));
            return XElement.Load(reader).Element("name")?.Value;
        }
        catch (XmlException)
        {
            return null;
        }
    }
}
